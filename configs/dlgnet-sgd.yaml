# The `small` preset on SGD.
agent: dlgnet
corpus: sgd
steps: 3000
dlgnet:
  preset: small
  simulated: 0.8
