{{ config(materialized='table', tags=['pricing']) }}
select sku, price from {{ ref('stg_prices') }}
