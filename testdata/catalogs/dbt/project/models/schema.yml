version: 2
groups:
  - name: pricing
    owner: {email: pricing@example.com}
sources:
  - name: raw
    schema: raw
    config:
      loaded_at_field: loaded_at
      freshness: {error_after: {count: 1, period: day}}
    tables:
      - name: prices
        columns:
          - name: price
            data_tests: [not_null]
      - name: orders
models:
  - name: mart_prices
    description: The price of each product on sale.
    config: {group: pricing}
    columns:
      - name: sku
        data_tests: [unique]
      - name: price
        description: In euros.
        config: {tags: [money]}
        data_tests: [not_null]
  - name: mart_revenue
    deprecation_date: 2099-01-01 00:00:00+00:00
    config: {meta: {owner: finance}}
exposures:
  - name: price_board
    label: Price board
    type: dashboard
    owner: {email: sales@example.com}
    depends_on: [ref('mart_prices')]
