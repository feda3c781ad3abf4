#import "common.typ": *
#let setup = facts.setup
#let intervals = if setup.seeds > 1 [, with 95% Student's t intervals over seeds]

= The paper's evaluation <evaluation>

We follow the paper's set-up, with its two phones under each set of conditions, and the models
#setup.models. Each runs with no background load, and beside an app (#setup.loads). A run is
#setup.tokens tokens, prefill included#if setup.seeds > 1 [, and is repeated on #setup.seeds seeds]. For one seed, every
governor meets the same work, noise and load. The budget is #setup.budget of time against the
top clock; a run that misses it by up to #setup.near_miss of a point counts as within it. The
clock switches in #setup.switch, as with the paper's patched driver.

Each baseline gets its best shot. `best-fixed` is the single level of least energy within the budget.
`fixed-mix` alternates two neighbouring levels by token, so as to use the whole budget, and
`fixed-mix-dip` also takes the lowest level in every stall. The paper's law has two readings:
`turboinfer` sets each kernel's clock from the sensitivity of the kernel before, and
`turboinfer-per-kernel` from that of the same kernel a token earlier. All five are tuned with
hindsight, on the very run that is scored.
zTT #source("ztt") is trained beforehand on other seeds, with the budget as its target
rate#if manifest.quick [; the quick run does not tune its reward]. `tmpc` is not tuned, and starts
each run knowing no kernel. The `oracle` picks a level for every launch and stall, knows the future
and switches for free. The stock governor knows no budget. The oracle keeps the
budget in prefill and in decode, each by itself. The tuned rivals need keep it only over the
whole run, which favours them.

#tabled(
  "governors",
  [*Simulated.* Means over the phones, models and loads#intervals.
    A run has no share of the oracle's saving if it is over the budget, or if the oracle saves at
    most #setup.negligible.],
  rows => ruled(
    9,
    (
      [governor], [power \ (W)], [device \ (mJ/token)], [GPU rail \ (mJ/token)],
      [speed \ (tokens/s)], [peak \ (°C)], [slowdown \ (%)], [share \ (%)], [runs in \ budget],
    ),
    size: 8pt,
    align: (left + bottom, ..(right + bottom,) * 8),
    ..for (key, title) in (paper: [The paper's conditions], pixel-7: [A Pixel 7’s conditions]) {
      (table.cell(colspan: 9, emph(title)),)
      for row in rows.filter(row => row.conditions == key) { (raw(row.governor), ..row.cells) }
    },
  ),
) <governors>

== Power, energy, speed and temperature

#using("contest", c => using("headline", h => {
  let (paper, pixel) = (h.paper, h.pixel-7)
  [
    @governors pools the cases, and @cases shows each under the paper's conditions. The better
    reading of the paper's law is #raw(paper.better)#if pixel.better != paper.better [ under those, and
    #raw(pixel.better) under a Pixel 7’s]. Power flatters any slower run, so we also count energy. Under the paper's conditions
    that law saves #paper.law.saving of the device's energy, `tmpc` #paper.tmpc.saving and the oracle
    #paper.oracle.saving. `fixed-mix`, which needs no fast switch and no counter, saves
    #paper.fixed-mix.saving there. Under a Pixel 7’s the four figures are #pixel.law.saving,
    #pixel.tmpc.saving, #pixel.oracle.saving and #pixel.fixed-mix.saving. `best-fixed` saves nothing
    wherever one step down the ladder already slows the run by more than the budget.

    `tmpc` is within the budget in #(paper.tmpc.kept + pixel.tmpc.kept) of #c.runs runs. Its worst
    slowdowns under the two sets of conditions are #paper.tmpc.worst_slowdown and
    #pixel.tmpc.worst_slowdown.
    #if c.beaten == 0 [No other governor but the oracle beats it within the budget in any run.] else [
      In #c.beaten runs it saves less than a rival that keeps the budget (#c.beaten_by).
    ]
    Those rivals have to be tuned anew for each phone, model and load, and `tmpc` does not.
  ]
}))

#plot("evaluation")[
  *Simulated*, under the paper's conditions. Power and energy are the whole device's#intervals.
] <cases>

== A change of load

In @reaction, each governor is tuned or trained with no load, and is not told when an app starts.
The right panel is the time spent beyond the budget: a governor that keeps the budget stays near or
below zero.
#using("reaction", r => {
  let change(name, key) = [from #r.changes.at(name).at(key).join(" to ")]
  [
    The slowdown of `turboinfer-per-kernel` goes #change("turboinfer-per-kernel", "slowdown"), and its
    saving #change("turboinfer-per-kernel", "saving") #verdict("T9"). Its sweet spot is a fixed
    sensitivity, so load that lowers every kernel's sensitivity is answered with a lower clock. `tmpc`'s slowdown goes
    #change("tmpc", "slowdown"), and its saving #change("tmpc", "saving"). For Quickstep, the Pixel's
    static table, they go #change("quickstep", "slowdown") and #change("quickstep", "saving").
    Quickstep keeps #ours("T5", "kept") of its share of the oracle's saving, and #check("T5", "kept").range
    over the drawn phones and loads #verdict("T5").
    #if r.over == "" [Every governor keeps the budget under the load.] else [
      More than a quarter of a point over the budget under the load: #r.over.
    ]
  ]
})

#plot("reaction")[*Simulated.* #setup.reference.paper, as background load arrives and stays.] <reaction>

#using("learning", l => [
  TurboInfer says that zTT and GearDVFS #source("geardvfs") need #published("T4", "ztt") to retrain. We call a
  learner ready when it steadily earns nearly the reward of one trained under the new load, at a
  #l.budget budget, and test it about every #l.resolution_s s.
  #for each in l.learners [
    #raw(each.name) needs #each.first from scratch, and #each.again when the load
    changes.
  ]
  #if manifest.quick [The quick run leaves out GearDVFS.] else [Each figure is one training seed.]
  These phones have one clock, where the originals choose several, which eases the task
  #verdict("T4").
])

== Solver times

TurboInfer reports #published("T12", "full") for its full QP and #published("T12", "reduced") for the
reduced one, on a phone. @solvers times ours on the machine that made this report, once its own
workers had finished. Only ratios can be compared. With the same solver for both, the reduction alone
gives #ours("T12", "like_for_like"). With one state the QP also has an exact solution that needs no
solver, and the two together give #ours("T12", "ratio"), against the paper's
#published("T12", "ratio") #verdict("T12").

#tabled(
  "solvers",
  [*Measured here* (#manifest.platform). CPU time of one step called from Python, over repeated rounds of random
    states. These are the only figures that differ between two runs.],
  solvers => ruled(
    4,
    ([problem and solver], [median], [range], [speed-up]),
    align: (left, right, right, right),
    ..for (key, label) in (
      ("three states", [three states $[f, s, T]$, by OSQP]),
      ("one state by OSQP", [one state, by OSQP]),
      ("one state", [one state, solved exactly, with the cap and the clips in Python]),
      ("scalar solve", [its scalar QP alone, in C]),
    ) {
      let row = solvers.at(key)
      (label, row.median, row.range, [#row.speed_up×])
    },
  ),
) <solvers>
