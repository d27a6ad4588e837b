cases:
  - request: Get the price and specification from the product page https://example.com/lamp
    params: {url: "https://example.com/lamp"}
  - {name: only web pages, input: {url: "file:///page.html"}, error: invalid_input}
  - {request: Book a table for two tonight, triggers: false}
