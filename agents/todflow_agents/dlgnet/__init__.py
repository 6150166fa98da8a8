"""DLGNet-Task (Olabiyi et al. 2020): one causal language model for understanding, state, policy and wording."""
