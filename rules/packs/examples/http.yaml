# The http pack, with hosts to reach and a key for the API.
version: 1
include: [http]

agents:
  assistant: {auth: topic, tools: [fetch, call_api]}

secrets:
  shop: {env: SHOP_KEY, hosts: [api.example.org]}

tools:
  fetch:
    sandbox: {network: ['docs.example.org:443']}
  call_api:
    run: {kind: http, method: '${method}', url: '${url}', auth: {secret: shop}}
    sandbox: {network: ['api.example.org:443']}
