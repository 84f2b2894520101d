title: Does any method beat the labels alone, from the same start and with as many steps?
note: This protocol was designed after a comparison with unequal starts and budgets had been seen.
studies:
  - {name: labelled-clients, extends: few-labels/labelled-clients}
  - {name: every-client, extends: few-labels/every-client}
  - {name: server, extends: few-labels/server}
