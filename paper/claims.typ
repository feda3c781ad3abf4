#import "common.typ": *

= The claims <claims>

The tables give every published claim a status, which rests on one or more figures.

/ #status("predicted"): The figure came out of the simulation without being fitted.
/ #status("input"): The model was built or calibrated to it, so agreement proves nothing.
/ #status("measured"): It was timed on the machine that made this report.
/ #status("contradicted"): It is out of bounds on a plant that meets the source's conditions, and so is
  every draw of what the source leaves open.
/ #status("needs-hardware"): Only a device can judge it. That includes a figure on which the draws
  disagree, and one whose mechanism the simulator lacks. `claims.csv` names the command to run on the device.

One tolerance, #calc.round(100 * manifest.tolerance)% of the published figure, serves all, and was
fixed before the claims were first judged. A figure with draws is their median, and holds only if half
of them agree; T5 and T13 take the shipped phones' figure. The plants and the ranges of the draws were
chosen with the claims known, but read none of the figures that they predict. Two choices were made after a
miss: G6’s draws gained the sampling that a batch repeats, and P6 is judged by the oracle instead of by our law.

Published figures are *quoted*; where a source gives none, our own bound stands in brackets. Ours are
*simulated*, except T12’s, which are measured here, and T11’s on the TX2, which is fitted to public data.
“Agree” counts the draws within bounds. A figure marked ✗ is contradicted, and one marked ? is not
confirmed, for the reason in grey below it. One in italics is an aside, which does
not decide its claim. A figure shows its own status where that differs from its claim's. Data: `claims.csv`.

#let groups = (
  T: [TurboInfer],
  G: [The field guide to GENIE and QNN],
  P: [The blog post on “Gemini Edge”],
  C: [The course notes],
)

#let mark(check) = if check.status == "contradicted" [✗] else [?]

#let figures(claim, check) = {
  let has_our_bound = check.published == "no figure" and check.accepted not in ("", "no figure")
  let has_own_status = check.status != claim.status and check.ours != "absent"
  (
    [#if check.aside { emph(check.what) } else { check.what }#if has_own_status [ (#status(check.status))]],
    if has_our_bound [\[#check.accepted\]] else { check.published },
    if check.holds == false { text(fill: colours.at(check.status))[#check.ours~#mark(check)] } else { check.ours },
    check.range,
    if check.draws > 0 [#check.agreeing/#check.draws],
  )
}

// Why each missed figure misses, and the settings that decide it.
#let reasons(claim) = {
  let missed = claim.checks.filter(check => check.holds == false)
  if missed == () { return () }
  let whys = missed.map(check => check.why).dedup().join(" ")
  let settings = missed.map(check => check.decided_by).dedup().filter(name => name != "no setting")
  let deciding = if settings != () [Decided by #settings.map(raw).join(", ").]
  (table.cell(colspan: 5, text(fill: luma(70))[#whys #deciding]),)
}

#let rows(claim) = {
  let note = reasons(claim)
  (
    table.hline(stroke: 0.3pt + luma(170)),
    table.cell(rowspan: 1 + claim.checks.len() + note.len(), breakable: false, strong(claim.id)),
    table.cell(colspan: 5, strong[#claim.claim #h(1fr) #box(status(claim.status))]),
    ..claim.checks.map(figures.with(claim)).flatten(),
    ..note,
  )
}

#for (letter, title) in groups {
  heading(level: 2, title)
  ruled(
    (8mm, 1fr, 26mm, 25mm, 28mm, 11mm),
    ([id], [claim, and its figures], [published], [ours], [range of draws], [agree]),
    size: 10pt,
    align: (left, left, right, right, right, right),
    inset: (x: 2.5pt, y: 3pt),
    ..run.claims.filter(claim => claim.id.starts-with(letter)).map(rows).flatten(),
  )
}
