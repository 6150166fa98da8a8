"""ConvLab's side of peer.py, which runs this in ConvLab's environment."""

import gc
import queue
import threading
from collections import Counter
from contextlib import contextmanager
from time import process_time

from guest.startup import serve


@contextmanager
def timing(totals, name):
    started = process_time()
    yield
    totals[name] += process_time() - started


def start():
    import torch
    from convlab.policy.vector.vector_binary import VectorBinary
    from guest.policies import load_policy, new_ppo
    from guest.server import Server

    torch.set_num_threads(1)

    class Bench(Server):
        def play(self, name, dialogues):
            """Resets are timed, and the policy is not, as on our side."""
            policy, vectoriser, totals = load_policy(name, ""), VectorBinary(use_masking=True), Counter()
            gc.freeze()  # or it would be charged for the collector's walks over torch's objects
            for dialogue in range(dialogues):
                self.seed(dialogue)
                policy.init_session()
                with timing(totals, "env"):
                    state, done = self.env.reset(), False
                while not done:
                    with timing(totals, "vectoriser"):
                        vectoriser.state_vectorize(state)
                    acts = policy.predict(state)
                    with timing(totals, "env"):
                        state, reward, done = self.env.step(acts)
                    totals.update({"turns": 1, "return": reward})
                totals["success"] += self.evaluator.task_success()
            return {
                "alone": totals["turns"] / totals["env"],
                "vectorised": totals["turns"] / (totals["env"] + totals["vectoriser"]),
                "success": totals["success"] / dialogues,
                "return": totals["return"] / dialogues,
            }

        def train(self, dialogues, save):
            """One epoch of its own training loop, with the sampler run in this process so that its time counts."""
            policy, totals = new_ppo(training=True), Counter()
            from convlab.policy.ppo import train

            def sample(env, policy, n_dialogues, n_processes, seed):
                results, finished = queue.Queue(), threading.Event()
                finished.set()
                train.sampler(0, results, finished, env, policy, n_dialogues, seed)
                batch = results.get()[1].get_batch()
                totals["turns"] += len(batch.reward)
                return batch

            train.sample = sample
            gc.freeze()
            with timing(totals, "seconds"):
                train.update(self.env, policy, dialogues, 0, 1)
            if save:
                torch.save(policy.policy.state_dict(), save)
            return totals["turns"] / totals["seconds"]

    return Bench()


if __name__ == "__main__":
    serve(start)
