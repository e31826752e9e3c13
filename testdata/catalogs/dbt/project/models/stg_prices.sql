select sku, price, note from {{ source('raw', 'prices') }} where active
