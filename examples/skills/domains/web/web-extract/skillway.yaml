version: 1.0.0
triggers:
  - get the price and specs from a product page
  - 提取商品网页的标题、价格和规格参数
not_for:
  - searching the web
  - summarising an article
examples:
  - extract the product details from [https://shop.example.com/kettle](url)
  - read the price from this page [https://example.com/p/12](url)
  - 抓取 [https://example.com/item/8](url) 的商品价格和规格

input_schema:
  url: {type: string, format: uri, pattern: "^https?://", required: true, description: The product page}
output_schema:
  type: object
  required: [title, price, currency, specification]
  properties:
    title: {type: [string, "null"]}
    price: {type: [number, "null"]}
    currency: {type: [string, "null"]}
    specification: {type: [object, "null"], additionalProperties: {type: string}}

run:
  command: [python3, scripts/extract.py]
effect: read
permissions: {network: ["*"], read: [/etc/chromium.d]}
timeout: 60s
failure_modes:
  UNREACHABLE: {user_message: The site could not be reached., retryable: true}
  NO_PAGE: The site did not give that page.
