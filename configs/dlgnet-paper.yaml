# The paper's settings, for a GPU. It trains until the perplexity is steady and names no number of steps.
agent: dlgnet
corpus: multiwoz
steps: 30000
dlgnet:
  preset: gpt2
  pretrained: openai-community/gpt2
  layout: {variant: FULL, k: 5, values: text, state: predicted, response: generated, history: 50, max_length: 1024}
  simulated: 0
  loss: all
  padding: max_length
  batch_size: 2
  accumulate: 5
  learning_rate: 0.0001
  schedule: constant
  decoding: {batch_size: 32}
