//! The protocol's methods, and the notices that its lists have changed.

use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorData, GetPromptRequestParams, GetPromptResponse,
    GetSkillRequestParams, GetSkillResult, Implementation, ListPromptsResult, ListResourcesResult, ListSkillsResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceDirectoryRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use skillway::{Caller, Traceparent};

use super::{Context, Server, tools};

/// A client sends its first requests at once, and they come before any work that can wait.
const OPENING_MOMENT: Duration = Duration::from_millis(200);
const CLOSED_POLL: Duration = Duration::from_secs(30);

type Answer<T> = Result<T, ErrorData>;
type Paging = Option<PaginatedRequestParams>;

#[derive(Clone, Copy)]
enum List {
    Tools,
    Prompts,
}

fn cursor(request: Paging) -> Option<String> {
    request?.cursor
}

fn single_page(request: Paging) -> Answer<()> {
    cursor(request).map_or(Ok(()), |_| Err(ErrorData::invalid_params("this list has only one page", None)))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_skills_with_directory_read();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("skillway", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(&self, request: Paging, context: Context) -> Answer<ListToolsResult> {
        single_page(request)?;
        let tools = self.tools(&self.caller(&context.extensions)?).await;
        Ok(ListToolsResult::with_all_items(tools.map_err(|problem| self.refuse(problem))?))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Answer<CallToolResponse> {
        let mut caller = self.caller(&context.extensions)?;
        caller.traceparent = context.meta.get_traceparent().and_then(Traceparent::parse).or(caller.traceparent);
        self.call(caller, request, &context).await
    }

    async fn list_prompts(&self, request: Paging, context: Context) -> Answer<ListPromptsResult> {
        single_page(request)?;
        let prompts = self.prompts(&self.caller(&context.extensions)?).await;
        Ok(ListPromptsResult::with_all_items(prompts.map_err(|problem| self.refuse(problem))?))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, context: Context) -> Answer<GetPromptResponse> {
        Ok(self.pick(self.caller(&context.extensions)?, request).await.map_err(|problem| self.refuse(problem))?.into())
    }

    async fn list_resources(&self, request: Paging, context: Context) -> Answer<ListResourcesResult> {
        self.resources(&self.caller(&context.extensions)?, cursor(request))
            .await
            .map_err(|problem| self.refuse(problem))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let read = self.resource(&self.caller(&context.extensions)?, &request.uri).await;
        read.map(Into::into).map_err(|problem| match problem.is(skillway::Code::NotFound) {
            true => ErrorData::resource_not_found(problem.message, Some(serde_json::json!({ "uri": request.uri }))),
            false => self.refuse(problem),
        })
    }

    async fn read_resource_directory(
        &self,
        request: ReadResourceDirectoryRequestParams,
        context: Context,
    ) -> Answer<ListResourcesResult> {
        self.directory(&self.caller(&context.extensions)?, &request.uri).await.map_err(|problem| self.refuse(problem))
    }

    async fn list_skills(&self, request: Paging, context: Context) -> Answer<ListSkillsResult> {
        self.skills(&self.caller(&context.extensions)?, cursor(request)).await.map_err(|problem| self.refuse(problem))
    }

    async fn get_skill(&self, request: GetSkillRequestParams, context: Context) -> Answer<GetSkillResult> {
        let skill = self.skill(&self.caller(&context.extensions)?, &request.uri).await;
        skill.map(GetSkillResult::new).map_err(|problem| self.refuse(problem))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (Ok(caller), server, peer) = (self.caller(&context.extensions), self.clone(), context.peer) else { return };
        tokio::spawn(async move {
            let tell = |list| {
                let peer = peer.clone();
                async move {
                    match list {
                        List::Tools => peer.notify_tool_list_changed().await.is_ok(),
                        List::Prompts => peer.notify_prompt_list_changed().await.is_ok(),
                    }
                }
            };
            let closed = async {
                while !peer.is_transport_closed() {
                    tokio::time::sleep(CLOSED_POLL).await;
                }
            };
            tokio::select! {
                () = server.announce_changes(&caller, tell) => {}
                () = closed => {}
            }
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // The SDK takes out what the capabilities do not offer.
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        let (caller, sink) = (self.caller(&context.request_context().extensions)?, context.sink());
        let tell = |list| async move {
            // A list that the client did not ask about is refused, which is no reason to stop.
            let _ = match list {
                List::Tools => sink.notify_tool_list_changed().await,
                List::Prompts => sink.notify_prompt_list_changed().await,
            };
            true
        };
        tokio::select! {
            () = self.announce_changes(&caller, tell) => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }
}

impl Server {
    /// Tells a client about each change to its tools or prompts, until `tell` says that it has gone.
    async fn announce_changes<Told: Future<Output = bool>>(&self, caller: &Caller, tell: impl Fn(List) -> Told) {
        let runtime = self.runtime();
        let mut changes = runtime.library_changes();
        let residents = || async { runtime.residents(caller, &[]).await.map(|found| found.skills).unwrap_or_default() };
        let mut tools = residents().await;
        if self.0.listed_early.load(Ordering::Relaxed) {
            tools.clear();
            changes.mark_changed();
        }
        let mut prompts = runtime.manual_skills(caller).await.ok();
        while changes.changed().await.is_ok() {
            // A stream outlasts the request that passed the gate.
            if let Some(id) = &caller.key
                && runtime.key(id).await.is_ok_and(|key| key.is_none_or(|key| key.revoked_at.is_some()))
            {
                return;
            }
            let (new_prompts, new_tools) = (runtime.manual_skills(caller).await.ok(), residents().await);
            if (new_tools != tools && !tell(List::Tools).await)
                || (new_prompts != prompts && !tell(List::Prompts).await)
            {
                return;
            }
            (tools, prompts) = (new_tools, new_prompts);
        }
    }

    /// Sets the encoder to work on the library, so that the first search need not wait for it.
    pub(super) async fn warm_up(self, caller: Caller) {
        tokio::time::sleep(OPENING_MOMENT).await;
        // A failure comes again, to the request that needs the answer.
        let _ = self.runtime().route(&caller, "get the library ready", 1).await;
    }
}
