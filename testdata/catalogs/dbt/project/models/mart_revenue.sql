{{ config(materialized='table', alias='revenue') }}
select r.name as region, sum(o.quantity * p.price) as revenue
from {{ ref('stg_orders') }} o
join {{ ref('mart_prices') }} p on p.sku = o.sku
join {{ ref('regions') }} r on r.code = o.region
group by 1
