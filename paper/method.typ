#import "common.typ": *

= The method

#include "derivation.typ"

== How `tmpc` spends the budget <default-law>

The MPC says only how much slowdown the next steps may have. The _step law_ decides where to spend it. It
chooses a _setting_, which is a level for every clock, for each pass over the model, and it learns the device as it
runs. With $y$ as each clock over its top, it takes a step's time over its time at the top to be

$ ((C \/ y_"gpu")^n + (M \/ y_"memory")^n)^(1 \/ n) + D \/ y_"cpu" + F $

which is scaled to 1 at the top, and where $C$, $M$, $D$ and $F$ stand for arithmetic, memory traffic, the host and the rest. For each
phase, an extended Kalman filter estimates these, the exponent $n$, a residual for each level, and how the time
grows with the prompt, the context and the load. The error $E$ of Theorem 1 is one more of its states, and its variance gives the
margin in $B$. A second filter learns the power of each clock from a lagging sensor; without one, the law keeps
to assumed curves. The law then mixes the two settings on the hull that take just the allowed time.
It plans on a random draw from the filters' uncertainty (Thompson sampling), so that doubtful settings get tried,
and it runs a share of the steps at the top, which ties the debt to measurements.

Where one clock switches well within a stall or a kernel, as on the paper's phones, the _kernel law_
refines this. It spends each stall at the lowest level, and gives each decode kernel a level of its own.

== Constants and numerical checks

#using("debt_law", d => [
  The debt's MPC has $k = #d.k$, $W = #d.W$ and $u_max = #d.most$. Its move is then cut, as described above.
])
#using("tube", t => [
  @tube runs the scalar tube MPC #source("mayne") on its own model, with
  #t.design.pairs().map(((name, value)) => $italic(name) = value$).join(", ", last: " and "). From a whole ladder's width away, it
  #if t.steps == "n/a" [does not enter the tube before the bursts.] else [enters the tube at step #t.steps.]
  Under bursts the state reaches #t.widest, against a radius of
  #t.radius, and the clock moves #t.movement as far as under a deadbeat law. The model, the weights
  and the bursts are ours, so this checks the code and not the paper #verdict("T10").
])
#using("reduction", r => [
  At #r.slack.states random states that meet Proposition 1, the reduced law and the three-state QP,
  solved by OSQP #source("osqp"), differ by at most #r.slack.worst_exact in $f$. At #r.binding.states states
  where the cap binds, the next clocks differ by #r.binding.median at the median, and by
  #r.binding.worst at worst.
])

== How often the disturbance keeps its bound

The tube holds only while $abs(w) <= W$. In the model, $w$ is the change in the logarithm of the
instruction rate from one step to the next, so a run shows it directly.
#using("disturbance", d => {
  let within(law) = [
    #d.within.at("paper " + law) of the steps under the paper's conditions, and
    #d.within.at("pixel-7 " + law) under a Pixel 7’s]
  [
    With $W = #d.bound$, `turboinfer` is within the bound in #within("turboinfer"), with and without
    load. Its one state follows kernels that differ from each other, and that difference is most of
    its $w$. `turboinfer-per-kernel` keeps a state for each kernel, and is within the bound in
    #within("turboinfer-per-kernel"). In the other steps the tube guarantees nothing.
  ]
})

#plot("tube")[
  *Simulated.* The state and the move of `turboinfer`'s MPC, and of a law that cancels each error at
  once. After a calm spell, the disturbance comes in bursts at its bounds.
] <tube>
