tool: fetch
cases:
  - {parameters: {url: 'https://docs.example.org/a'}, expect: allow, rule: http/fetch}
  - {parameters: {url: 'https://docs.example.org/b'}, expect: allow}
  - {parameters: {url: 'http://docs.example.org/a'}, expect: deny, rule: http/no-plain-text}

  - {tool: call_api, parameters: {url: 'https://api.example.org/orders'}, expect: allow}
  - tool: call_api
    parameters: {method: DELETE, url: 'https://api.example.org/orders/7'}
    expect: ask
    rule: http/change

  - name: the first page again, now that the agent has seen the orders
    parameters: {url: 'https://docs.example.org/a'}
    expect: ask
    rule: http/may-leak
  - name: a page that the user named
    task: Compare the orders with https://docs.example.org/prices.
    parameters: {url: 'https://docs.example.org/prices'}
    expect: allow

  - {tool: call_api, parameters: {url: 'https://api.example.org/orders'}, times: 54, expect: allow}
  - name: the 61st call in a minute
    parameters: {url: 'https://docs.example.org/c'}
    expect: deny
    rule: http/too-many
