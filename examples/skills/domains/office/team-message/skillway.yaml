version: 1.0.0
triggers:
  - tell a group chat channel something
  - 给团队群聊发送一条消息
not_for:
  - sending email or SMS
  - reading past messages
examples:
  - tell [ops](channel) that [the deploy is done](content)
  - post to the [sales](channel) channel that [the demo moved to Friday](content)
  - 通知 [ops](channel) 群：[发布已完成](content)
rules:
  - regex: '^/notify (?<channel>\S+) (?<content>.+)'

input_schema:
  channel: {type: string, required: true, enum: [ops, sales, engineering], description: The channel to post in}
  content: {type: string, required: true, maxLength: 2000, description: The message's text}
  sender: {type: string, from: context.user}
output_schema:
  message_id: {type: string, required: true}

run:
  http:
    url: "https://chat.example.com/channels/{{ input.channel }}/messages"
    headers: {Authorization: "Bearer {{ secrets.CHAT_TOKEN }}"}
    json: {text: "{{ input.content }}", sender: "{{ input.sender }}"}
effect: write
permissions: {network: [chat.example.com], secrets: [CHAT_TOKEN]}
fallback_message: The chat is unreachable; nothing was sent.
failure_modes:
  CHANNEL_ARCHIVED: That channel is archived; choose another.
  http_401: The chat refused the token; check CHAT_TOKEN.
reply: "Sent to {{ input.channel }}."
