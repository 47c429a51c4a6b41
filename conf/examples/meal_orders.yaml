# Weekly meal orders (Genpact and Analytics Vidhya), with two attribute tables and a plan.
input:
  history: meal_orders/train.csv.gz
  plan: meal_orders/test.csv.gz
  join: [meal_orders/meal_info.csv.gz, meal_orders/fulfilment_center_info.csv.gz]
  keys: [center_id, meal_id]
  time: week
  target: num_orders
  gaps: unknown
  price: checkout_price
  base_price: base_price
  known: [emailer_for_promotion, homepage_featured]
  attributes: [category, cuisine, center_type, region_code]
horizon: 10
season: [52]
metric: rmsle
