use serde_json::{Value, json};

use crate::{Caller, Decision, Function, Options, Runtime, Status, Submission};

fn open(home: &tempfile::TempDir) -> Runtime {
    let options = Options { skills: vec!["@function".into()], home: Some(home.path().into()), ..Options::default() };
    Runtime::open(options).unwrap()
}

#[tokio::test]
async fn only_the_runtime_that_has_a_function_calls_it() {
    let (home, caller) = (tempfile::tempdir().unwrap(), Caller::named("app"));
    let (host, other) = (open(&home), open(&home));
    // The library is open before the function joins it.
    assert!(host.skills(&caller).await.unwrap().is_empty());
    let function = Function::new("greet", "Greet someone.", json!({"input": {"name": "string"}}));
    host.register(function, |call| async move { Ok(json!([call.context.caller, call.input["name"]])) }).unwrap();

    let request = Submission::run("greet", crate::input_object(json!({"name": "you"})).unwrap());
    let waiting = host.submit(&caller, request).await.unwrap().finish().await;
    assert_eq!(waiting.status, Status::NeedsApproval);
    let approved = other.decide(&caller, &waiting.trace_id, Decision::Approve { fingerprints: None }).await.unwrap();
    assert_eq!(approved.finish().await.status, Status::Running);

    let resume = Decision::Resume { answer: None, input: None };
    assert_eq!(other.decide(&caller, &waiting.trace_id, resume.clone()).await.unwrap_err().code, "conflict");
    let resumed = host.decide(&caller, &waiting.trace_id, resume).await.unwrap().finish().await;
    assert_eq!(resumed.data, Some(json!(["app", "you"])));
}

#[tokio::test]
async fn a_write_that_panics_may_have_happened() {
    let home = tempfile::tempdir().unwrap();
    let runtime = open(&home);
    runtime.register(Function::new("pay", "Pay.", Value::Null), |_| async { panic!("halfway") }).unwrap();
    let request = Submission { yes: true, ..Submission::run("pay", Default::default()) };
    let error = runtime.submit(&Caller::named("app"), request).await.unwrap().finish().await.error.unwrap();
    assert_eq!((error.code.as_str(), error.message.contains("halfway")), ("outcome_unknown", true));
}
