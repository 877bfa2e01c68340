# an order
---
id: 17
ship: &home
  street: "1 Mill Lane"
  floors: [1, 2.5, 'top']
bill: *home
parts:
  - {name: bolt, count: !!int 4}
  - note: |
      handle
      with care
