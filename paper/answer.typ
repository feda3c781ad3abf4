#import "common.typ": *

#heading(numbering: none, outlined: false)[Does it reproduce?]

#let answers = (
  predicted: [Yes, under the paper's own conditions:],
  needs-hardware: [Within our tolerance on only some of the plants that meet the paper's conditions:],
  contradicted: [No, not on these plants:],
  failed: [This run cannot say:],
)

#using("headline", h => using("token", t => {
  set text(size: 11pt)
  set par(spacing: 1.1em)
  let (paper, pixel) = (h.paper, h.pixel-7)
  [
    *#answers.at(claim("T13").status)* on simulated phones built from a favourable reading of the conditions that TurboInfer
    #source("turboinfer") states, its law cuts the device's power by up to #ours("T13", "quiet"), and
    by #ours("T13", "loaded") beside an app#if claim("T13").status == "predicted" [, each within
    #calc.round(100 * manifest.tolerance)% of] else [, against] the paper's #published("T13", "quiet") and
    #published("T13", "loaded")#if check("T13", "rise").holds == false [, though without its rise under load].

    *The conditions decide it:* other readings of them give #check("T13", "quiet").range, and under
    those that others measured on a Pixel 7 #source("fuse"), where stalls take #t.pixel-7.stalls of a
    token instead of #t.paper.stalls, the same law saves up to #pixel.power_saving.

    *Against other governors:* under these two sets of conditions the paper's law gets #paper.law.share
    and #pixel.law.share of an oracle's saving, a plain mix of two clocks with a dip in each stall
    #paper.fixed-mix-dip.share and #pixel.fixed-mix-dip.share, and our own law, which alone is not tuned
    with hindsight, #paper.tmpc.share and #pixel.tmpc.share.
  ]
}))

#using("chat", c => {
  set text(size: 11pt)
  let (best-fixed: fixed, tmpc: ours, step-oracle: optimum, ..) = c.governors
  block(above: 1.1em)[
    *Without a patched driver:* on #c.boards simulated boards that serve chat with three slow clocks,
    our law saves #ours.savings of the energy, where the optimum for each step saves #optimum.savings
    and the best fixed setting #fixed.savings. Our law keeps its #facts.setup.budget budget on #ours.kept of them (@chat).
  ]
})

#plot("headline", placement: none)[
  *Simulated; nothing ran on a phone.* Left: against the stock governor, the best of two phones and
  three models, with the better of our two readings of the law. Each dot is one draw of what the
  paper's conditions leave open (@conditions). Right: energy saved against the top clock, over that of
  an oracle that knows the future, as a mean of the runs within the budget (@evaluation).
] <headline>

#v(1fr)
#outline(depth: 1, title: none)
