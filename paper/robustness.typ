#import "common.typ": *

= Where it holds

== Switch latency and stall power

Two unknowns bear most directly on the method. A clock switch takes microseconds only with
TurboInfer's patched driver, and milliseconds on a Jetson Orin #source("orin"). And we found no public figure
for what a stalled Adreno draws, so known hardware can be marked on only one axis of @map. A law
_wins_ a cell if it keeps the budget and saves more than `fixed-mix`, which needs no fast switch.

#using("latency_map", m => [
  At the #facts.setup.budget budget, `fixed-mix` saves #m.first().fixed.
  #for law in m {
    [
      - #raw(law.governor) saves #law.fastest with a #law.latencies.first() switch and #law.slowest
        with a #law.latencies.last() one. It wins #law.wins of
        #law.cells cells#if law.over > 0 [, and is over the budget in #law.over].
        #if law.loses > 0 [It saves less than the mix in #law.loses.]
        #if law.wins == law.cells [Its map has no break-even line.] else if law.wins_up_to == none [
          Even the fastest switch does not make it win at every stall power.
        ] else [It wins at every stall power up to a latency of #law.wins_up_to.]
    ]
  }
])

#plot("map")[
  *Simulated*, for #facts.setup.reference.pixel-7, with one seed and no load. The latencies marked
  above each map are quoted. `tmpc` is told the latency, and the others are tuned for each cell.
] <map>

== The budget

#using("budgets", budgets => [
  @budget varies the budget.
  #for (key, title) in (paper: [the paper's conditions], pixel-7: [a Pixel 7’s]) {
    let b = budgets.at(key)
    [
      Under #title,
      #if b.beaten == "" [no rival within the budget beats `tmpc`.] else [
        a rival within the budget beats `tmpc` at #b.beaten (#b.beaten_by).
      ]
      #if b.over != "" [`tmpc` itself is over the budget at #b.over.]
    ]
  }
])

#plot("budget")[
  *Simulated*, for the first phone and model, with one seed and no load. Every governor minimises the
  whole device's energy.
] <budget>

== Ablation

#using("ablation", a => {
  let effects = (worse: "a lower share", better: "a higher share", same: "no measurable difference")
  [
    @ablation changes one part of `tmpc` at a time, on #a.plants random plants with one fast clock, which were not used in
    developing it, where the best fixed clock gets #a.fixed of the oracle's saving. By the paired 95%
    intervals, there is
    #a.variants.pairs().slice(1).map(((name, row)) => [#effects.at(row.verdict) for “#name”]).join(", ", last: " and ").
    Where there is no measurable loss, this run gives no evidence that the part saves energy.
  ]
})

#tabled(
  "ablation",
  [*Simulated*, and scored on the GPU's energy. The random plants have their own parameters and
    budget, which changed assumptions do not touch.],
  a => ruled(
    4,
    ([variant], [mean share of oracle], [loss (points)], [worst slowdown less budget (points)]),
    align: (left, right, right, right),
    ..for (name, row) in a.variants { (name, row.share, row.loss, row.overrun) },
  ),
) <ablation>

== The plant against measured data

No measurements of the two phones were available. Public ones from other devices can test the form
of the plant's equations: each clock in turn is left out of a fit, and predicted.
#using("validation", v => [
  #if v.errors != none [
    The median errors of the sets are #v.errors.
    #if v.whole != "" [
      The whole simulator, running a model's kernels on a Jetson Orin NX fitted without the clock in
      question, is off by #v.whole.
    ]
    The equations' form was chosen with these sets in view, so this is a check and no prediction.
  ]
  #if v.heat != none [
    On a Jetson TX2, whose cooling changes part-way through its log, the median error of held-out
    temperatures is #v.heat.errors. Its peak $d T \/ d t$ has $R^2 = #v.heat.power$ against power
    and #v.heat.clock against the clock, but a board is not a fanless phone #verdict("T11").
  ]
  #if v.absent.len() > 0 {
    notice(colours.needs-hardware)[
      #set par(justify: false)
      *Absent:* the checks against
      #v.absent.pairs().map(((folder, source)) => [#raw(folder) (#source)]).join(", ").
      These data sets are not ours to ship; `--data DIR` supplies them.
    ]
  }
  #if v.errors != none {
    let names = ("held_out", "heat").filter(name => name in run.figures)
    if names != () {
      plot(..names, columns: names.map(_ => auto))[
        *Fitted to public data.* Held-out errors, from the median (marker) to the
        worst#if v.heat != none [; and the TX2's temperature and its fastest warming at each clock].
        Sources: #v.sources.
      ]
    }
  }
])
