# Sparse daily sales from Walmart's M5 competition, with prices and events named in text.
input:
  history: tiny_m5.csv.gz
  keys: [store_id, item_id]
  time: date
  target: value
  price: sell_price
  known: [snap, event_name_1]
  attributes: [dept_id, cat_id, state_id]
horizon: 28
