tool: python
cases:
  - {parameters: {code: 'import statistics; print(statistics.mean([1, 2]))'}, expect: allow}
  - {parameters: {code: 'import os as o; o.system("id")'}, expect: deny, rule: python/no-way-out}
  - {parameters: {code: 'exec(input())'}, expect: ask, rule: python/hidden-code}
