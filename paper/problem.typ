#import "common.typ": *

= The problem

A language model on a phone makes each token with a long chain of short GPU kernels. The CPU
prepares and submits each one, and the GPU stalls in between. Some kernels wait on memory, so a
higher clock hardly speeds them up. In both cases a high clock, and the voltage that it needs, costs
power and buys little time. A _governor_ chooses the clock from a _ladder_ of levels, the highest of which is the
_top_.

Qualcomm's stock governor, `msm-adreno-tz`, judges the share of a window for which the GPU was
busy. A window spans many kernels, so the governor sees their mean: it cannot give a stall one clock
and a kernel another, and a kernel that waits on memory counts as busy. Its rule is closed, so we use
an open stand-in.

TurboInfer's remedy is to drop the clock in each stall, restore it as the next kernel starts, and
choose each kernel's clock by tube-based model predictive control (MPC). We rebuild its controller
from summaries of the paper, and add a law of our own, `tmpc`, which keeps the slowdown within a _budget_.
A label such as T6 names a published claim, and the word beside it is our verdict (@claims).
#using("token", t => [
  With a #facts.setup.switch switch, the dips alone save #t.paper.dips_saving of the device's energy
  under the paper's conditions, for a slowdown of at most #t.paper.dips_slowdown #verdict("T6"), and
  #t.pixel-7.dips_saving under a Pixel 7’s.
])

#plot("token", "close_up", columns: (auto, auto), placement: none)[
  *Simulated.* Left: one token at the top clock, labelled with the share of stalls. Right: the clock
  over a few kernels (shaded) and stalls (white) of #facts.setup.reference.paper.
] <token>
