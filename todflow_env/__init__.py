"""Gymnasium environments for task-oriented dialogue. Importing this package registers them."""

from gymnasium.envs.registration import register

VERSION = 0
"""Of the environments' behaviour. It changes when episodes do, and not with speed-ups."""

for _name in ("SGD", "MultiWOZ", "Demo"):
    register(
        f"TODFlow/{_name}-v{VERSION}",
        entry_point="todflow_env.single:DialogueEnv",
        vector_entry_point="todflow_env.vector:DialogueVectorEnv",
        kwargs={"corpus": _name.lower()},
    )
