version: 1.0.0
triggers:
  - 整理会议记录，写会议纪要
  - turn a meeting transcript or rough notes into minutes with action items
not_for:
  - 预约会议或预订会议室
  - scheduling a meeting or booking a room
examples:
  - 把今天例会的记录整理成纪要
  - 从这段会议转写里提取待办事项和负责人
  - write up the minutes of this meeting
  - summarise our meeting notes and list the action items
