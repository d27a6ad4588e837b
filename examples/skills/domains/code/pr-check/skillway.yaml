version: 1.0.0
triggers:
  - check the code of a branch or pull request before merging
  - 检查代码，看分支或合并请求有没有冲突和风险
not_for:
  - merging, rebasing or pushing a branch
  - writing or fixing code
examples:
  - check this pull request for conflicts and large files
  - run a code check on my changes
  - review this PR
  - check branch [fix/typo](branch) against [develop](base) for merge conflicts
  - check branch [feature/login](branch) against [main](base)
  - is the PR safe to merge into [develop](base)
  - 帮我检查一下这次改动的代码
  - 检查分支[fix/cart](branch)合并到[main](base)有没有冲突

input_schema:
  repository: {type: string, format: path, default: ., description: The top folder of a git repository}
  branch: {type: string, minLength: 1, default: HEAD, description: The branch or commit to check}
  base: {type: string, minLength: 1, description: What it will be merged into}
output_schema:
  branch: {type: string, required: true}
  base: {type: string, required: true, description: What it was compared with}
  commits: {type: integer, required: true, description: How many commits the base lacks}
  files: {type: integer, required: true, description: How many files changed}
  lines: {type: integer, required: true, description: "Lines added and removed, outside lock files"}
  conflicts: {type: array, required: true, items: string, description: Files that a merge would conflict in}
  markers: {type: array, required: true, items: string, description: Changed files that hold conflict markers}
  large_files: {type: array, required: true, items: {path: string, bytes: integer}}
  migrations: {type: array, required: true, items: {path: string, change: "string(enum: added/edited/removed)"}}
  dependencies:
    type: array
    required: true
    items: {path: string, added: "string[]", removed: "string[]"}
    description: Each changed manifest, with up to 20 of its lines each way; a lock file has none
  risk: {type: string, required: true, enum: [low, medium, high]}
  reasons: {type: array, required: true, items: string, description: The gravest first}

run:
  command: [python3, scripts/check.py]
dependencies: [git]
timeout: 60s
failure_modes:
  NOT_A_REPOSITORY: {user_message: That folder is not a git repository.}
reply: >-
  {{ output.risk | capitalize }} risk: {{ output.files }} file{{ '' if output.files == 1 else 's' }} changed
  between {{ output.base }} and {{ output.branch }}
  {%- for reason in output.reasons %}; {{ reason }}{% endfor %}.
