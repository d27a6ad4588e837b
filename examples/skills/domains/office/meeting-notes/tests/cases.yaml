cases:
  - request: 帮我整理一下刚才的会议纪要
  - request: Turn this transcript into meeting minutes with action items
  - {request: 明天北京天气怎么样, triggers: false}
