# HTTP: read over HTTPS freely, change things with approval, and ask before private data can leak.
# Neither tool reaches a host until you give it a `network`. Add your key to call_api's `run`.
version: 1

tools:
  fetch:
    description: Fetch a public page.
    parameters:
      url: {type: url, max_length: 2000}
    run: {kind: http, method: GET, url: '${url}', follow_redirects: true}
    sandbox: {network: ['none.invalid:443']}
    marks: [untrusted]
  call_api:
    description: Call an API.
    parameters:
      method: {type: string, one_of: [GET, POST, PUT, PATCH, DELETE], default: GET}
      url: {type: url, max_length: 2000}
    run: {kind: http, method: '${method}', url: '${url}'}
    sandbox: {network: ['none.invalid:443']}
    marks: [private]

rules:
  - id: http/fetch
    tool: fetch
    when:
      url: {scheme: https}
    then: allow
    examples:
      match: [{url: 'https://docs.example.org/a'}]
      no_match: [{url: 'https://docs.example.org:8443/a'}]

  - id: http/read
    tool: call_api
    when:
      method: {is: GET}
      url: {scheme: https}
    then: allow
    examples:
      match: [{url: 'https://api.example.org/v1/orders'}]
      no_match: [{method: POST, url: 'https://api.example.org/v1/orders'}]

  - id: http/change
    tool: call_api
    when:
      method: {not: {is: GET}}
    then: ask
    reason: This changes something at the far end.
    examples:
      match: [{method: DELETE, url: 'https://api.example.org/v1/orders/7'}]

  - id: http/may-leak
    tool: fetch
    unless:
      url: {from: task}
    marked: {all: [private, untrusted]}
    then: ask
    reason: The agent has read private data and text from strangers, and a URL can carry data out.

  - id: http/no-plain-text
    tool: [fetch, call_api]
    when:
      url: {not: {scheme: https}}
    then: deny
    reason: Use https.
    examples:
      match: [{url: 'http://docs.example.org/'}]

  - id: http/too-many
    tool: [fetch, call_api]
    over: {calls: 60, within: 1m}
    then: deny
    reason: Slow down.
