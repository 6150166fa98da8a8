# A short fine-tuning run that a CPU can afford.
agent: dlgnet
corpus: multiwoz
steps: 500
checks: 0
dlgnet:
  preset: gpt2
  pretrained: distilbert/distilgpt2
  simulated: 0.5
  batch_size: 2
  accumulate: 2
  learning_rate: 0.0003
  episodes: 30
  decoding: {batch_size: 50, max_words: 40}
