# The `small` preset on MultiWOZ. Its logs are few and teach the wording, so they get half of each batch.
agent: dlgnet
corpus: multiwoz
steps: 3500
dlgnet:
  preset: small
  simulated: 0.5
