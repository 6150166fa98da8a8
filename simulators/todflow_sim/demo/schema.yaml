# The demo corpus. It is synthetic: the town and its tables are invented, and the dialogues are generated from a seed.
version: 1
name: demo
services:
  - name: restaurants
    description: Find a restaurant and reserve a table
    table: restaurants.csv
    slots:
      - name
      - cuisine
      - area
      - price
      - terrace
      - phone
      - address
      - {name: day, values: [Friday, Saturday, Sunday]}
      - {name: time, values: [12:00, 12:30, 13:00, 18:00, 18:30, 19:00, 19:30, 20:00]}
      - {name: people, values: [1, 2, 3, 4, 5, 6]}
    intents:
      - name: find_restaurant
        required: [cuisine]
        optional: [area, price, terrace]
        offers: [name, area]
      - name: reserve_table
        transactional: true
        required: [name, day, time]
        optional: [people]
        defaults: {people: 2}
        offers: [day, time]

  - name: ferries
    description: Find a ferry and buy tickets
    table: ferries.csv
    confirms: false
    slots:
      - sailing
      - origin
      - destination
      - day
      - {name: departs, match: at_least}
      - duration
      - fare
      - pier
      - {name: people, values: [1, 2, 3, 4, 5, 6]}
      - {name: reference, reference: true}
    intents:
      - name: find_ferry
        required: [origin, destination, day]
        optional: [departs]
        offers: [sailing, departs]
      - name: buy_tickets
        transactional: true
        required: [sailing, people]

  - name: sights
    description: Find something to see
    table: sights.csv
    slots: [name, kind, area, entry, closes, address]
    intents:
      - name: find_sight
        required: [kind]
        optional: [area, entry]
        offers: [name, kind]
