version: 1.0.0
triggers:
  - decide whether the project is ready to release, ship or hand over
  - 交付检查，判断项目能不能发布上线
not_for:
  - tracking a parcel or an order
  - deploying or publishing a release
examples:
  - are we ready to ship this release
  - run the delivery check before the handover
  - is branch [release/2.0](branch) ready for delivery
  - 上线前做一次交付检查
  - 这个版本可以发布了吗

input_schema:
  repository: {type: string, format: path, default: ., description: The top folder of a git repository}
  branch: {type: string, minLength: 1, description: The branch or commit to deliver}
  base: {type: string, minLength: 1, description: What it will be merged into}
  days: {type: integer, minimum: 1, maximum: 10000, description: How many days the report covers}
output_schema:
  ready: {type: boolean, required: true}
  risk: {type: string, required: true, enum: [low, medium, high]}
  checklist: {type: array, required: true, items: string, description: What to do before delivering}
  report: {type: string, required: true, description: The recent work on the checked-out branch in Markdown}

steps:
  - id: changes
    skill: pr-check
    input: {repository: "{{ input.repository }}", branch: "{{ input.branch }}", base: "{{ input.base }}"}
  - id: work
    skill: weekly-report
    input: {repository: "{{ input.repository }}", days: "{{ input.days }}"}
  - id: todo
    when: "steps.changes.risk != 'low'"
    run: {command: [python3, scripts/checklist.py]}
    input: "{{ steps.changes }}"
result:
  ready: "{{ steps.changes.risk != 'high' }}"
  risk: "{{ steps.changes.risk }}"
  checklist: "{{ steps.todo.checklist | default([]) }}"
  report: "{{ steps.work.report }}"
reply: |-
  {{ 'Ready' if output.ready else 'Not ready' }} to deliver: the risk is {{ output.risk }}.
  {%- for task in output.checklist %}
  - {{ task }}
  {%- endfor %}
