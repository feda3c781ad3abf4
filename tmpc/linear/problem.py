"""The tube QP's data, which both the fast solver and the textbook reference read."""

from dataclasses import dataclass

import numpy as np

from tmpc.linear.arrays import Array
from tmpc.linear.polytope import Polytope
from tmpc.linear.tube import Tube


@dataclass(frozen=True, eq=False)
class TubeProblem:
    """States and inputs are deviations from their set points."""

    A: Array
    B: Array
    Q: Array
    R: Array
    P: Array
    K: Array
    horizon: int
    tube: Tube
    states: Polytope  # tightened
    inputs: Polytope  # tightened
    terminal: Polytope

    def predictions(self) -> tuple[Array, Array]:
        """Matrices that give each z[k] and v[k] from (z[0], c[0], ...), where v = -K z + c.

        Predicting along the closed loop keeps them small when the plant is unstable.
        """
        n, m = self.B.shape
        unknowns = np.eye(n + m * self.horizon)
        states, inputs = [unknowns[:n]], []
        for correction in np.split(unknowns[n:], self.horizon):
            inputs.append(correction - self.K @ states[-1])
            states.append(self.A @ states[-1] + self.B @ inputs[-1])
        return np.array(states), np.array(inputs)

    def hessian(self) -> Array:
        """H such that the cost is y' H y, for the unknowns y of `predictions`."""
        states, inputs = self.predictions()
        running = sum(z.T @ self.Q @ z for z in states[:-1]) + sum(v.T @ self.R @ v for v in inputs)
        return np.asarray(running + states[-1].T @ self.P @ states[-1])
