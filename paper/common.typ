// The run's data, and the pieces that every section uses. Values from JSON are always plain text.
#let run = json("run.json")
#let facts = run.facts
#let manifest = run.manifest

#let colours = (
  predicted: rgb("#1B6E3C"),
  measured: rgb("#1B6E3C"),
  input: luma(70),
  contradicted: rgb("#A8231B"),
  needs-hardware: rgb("#7A5A00"),
  failed: rgb("#A8231B"),
)

#let notice(colour, body) = block(
  width: 100%, inset: 7pt, stroke: (left: 2pt + colour), fill: colour.lighten(93%), body,
)
#let missing(what) = notice(colours.failed)[
  *Missing:* #what could not be made, because of a failure listed on the first page.
]

// Text that needs a section of the facts, which is none if its experiment failed.
#let using(name, body) = {
  if facts.at(name) == none { missing[the text on #raw(name)] } else { body(facts.at(name)) }
}

#let picture(name) = {
  if name in run.figures { image("../figures/" + name + ".svg") } else { missing[this figure] }
}
#let plot(..names, columns: auto, placement: auto, caption) = {
  let names = names.pos()
  let widths = if columns == auto { (1fr,) * names.len() } else { columns }
  figure(
    grid(columns: widths, ..names.map(picture)),
    caption: [#caption Data: #names.map(name => raw(name + ".csv")).join(", ").],
    kind: image,
    placement: placement,
  )
}

#let ruled(columns, header, size: 8.5pt, ..rest) = {
  set text(size: size)
  set par(justify: false)
  table(
    columns: columns,
    stroke: none,
    inset: (x: 4pt, y: 2.6pt),
    table.header(table.hline(), ..header.map(strong), table.hline(stroke: 0.4pt)),
    ..rest,
    table.hline(),
  )
}
#let tabled(name, caption, body) = figure(using(name, body), caption: caption, kind: table)

#let claim(id) = run.claims.find(each => each.id == id)
#let check(id, key) = claim(id).checks.find(each => each.key == key)
#let ours(id, key) = check(id, key).ours
#let published(id, key) = check(id, key).published
#let against(id, key) = [#ours(id, key) (published: #published(id, key))]
#let status(name) = text(fill: colours.at(name), name)
#let verdict(..ids) = [(#ids.pos().map(id => [#id: #status(claim(id).status)]).join("; "))]
#let with-status(name) = run.claims.filter(each => each.status == name)

#let sources = (
  turboinfer: [Chu, Fan, Deng, Yu, Xie, Liu, Ma and Zheng. Act Before It's Too Late: Power-Efficient
    LLM Inference on Mobile Device. MobiSys 2026. DOI 10.1145/3745756.3809208. Known to us through
    readers' notes.],
  fuse: [FUSE, arXiv 2507.02135: LLM inference measured on a Pixel 7 under its governors.],
  mayne: [Mayne, Seron and Raković. Robust model predictive control of constrained linear systems
    with bounded disturbances. Automatica 41(2), 2005.],
  output: [Mayne, Raković, Findeisen and Allgöwer. Robust output feedback model predictive control of
    constrained linear systems. Automatica 42(7), 2006.],
  osqp: [Stellato, Banjac, Goulart, Bemporad and Boyd. OSQP: an operator splitting solver for
    quadratic programs. Mathematical Programming Computation 12, 2020.],
  ztt: [Kim et al. zTT. MobiSys 2021. github.com/ztt-21/zTT.],
  geardvfs: [Lin et al. GearDVFS. MobiCom 2023. github.com/geardvfs/GearDVFS.],
  orin: [arXiv 2606.16106: the latency of clock changes, measured on a Jetson Orin Nano.],
)
#let source(key) = [\[#(sources.keys().position(each => each == key) + 1)\]]
