//! Routes a request among the example skills, runs it in the sandbox and reads its trace. The skill needs Python 3.

use skillway::{Caller, Options, Runtime, Status, Submission};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let library = folder.path().join("skills");
    skillway::authoring::write_examples(&library)?;
    let runtime = Runtime::open(Options {
        skills: vec![library.display().to_string()],
        home: Some(folder.path().join("state")),
        ..Options::default()
    })?;
    let caller = Caller::named("my-app");
    let request = "How many days are there from 2027-01-02 to 2027-03-15?";

    let route = runtime.route(&caller, request, 3).await?;
    assert_eq!(route.candidates[0].name, "date-diff");

    let envelope = runtime.submit(&caller, Submission::ask(request)).await?.finish().await;
    assert_eq!((envelope.status, envelope.reply.as_deref()), (Status::Success, Some("72 days.")));

    for span in runtime.trace(&caller, &envelope.trace_id).await?.timeline.spans {
        println!("{}{} {:.1} ms", "  ".repeat(span.depth), span.name, span.duration_ms());
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
