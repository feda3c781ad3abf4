#import "common.typ": *

= Limits

- *Nothing here ran on a phone or a board.* Most of the plants' parameters are assumed, and a simulated
  saving can be made almost anything by changing them. `manifest.json` lists those of the phones.
- *We did not have the paper.* Its figures are quoted from readers' notes, and `turboinfer` and
  `turboinfer-per-kernel` are our readings of it. The paper's conditions are taken on trust: agreement
  shows that its headline follows from them, and not that a phone meets them.
- *The rivals are our own versions.* The stock rules are approximations, and on the phones the learners
  set one clock only.
- *The random boards have the form that the step law assumes*, though it is told none of their
  parameters of a step's time or power. The manual's results also replay tables that others measured.
- *The intervals cover noise and background load*, and the ranges cover what a source leaves open.
  Neither covers the form of the plant's equations.
- *The promise of Theorem 1 has an error term* with no worst-case bound, so `tmpc` can miss its budget.
  The oracles do not plan for heat.
