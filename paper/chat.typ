#import "common.typ": *

= Several slow clocks, and chat <chat>

The paper needs a patched driver. An ordinary board switches in milliseconds, so no clock can follow
single kernels. But it has a clock for the GPU, one for the CPU and one for the memory, and the two phases
of a request, which read the prompt (_prefill_) and write the reply (_decode_), need them in different measure. Here the step law of `tmpc` (@default-law) sets all three.

#using("chat", c => {
  let (stock, best-fixed: fixed, tmpc: ours, step-oracle: optimum) = c.governors
  [
    We draw #c.boards random boards, which were not used in developing the law. Each has its own
    ladders (#c.settings settings in all), switch times, lagging power sensor and model, and some have a
    background load. Each serves #c.requests chat requests of varying length, one at a time. `tmpc` is told only the
    ladders, the switch times and the budget of #facts.setup.budget, and its learning is included.
    `stock` approximates the usual governor of each clock, and knows no budget. `best-fixed` is the
    one setting of least energy that keeps the budget in both phases. `step-oracle`, the optimum, takes the
    best setting for each step and switches for free. Those two are chosen with hindsight.

    At the median board `tmpc` saves #ours.saving of the energy, the optimum #optimum.saving, the best fixed
    setting #fixed.saving and the stock governors #stock.saving (@chat-table).
    #if c.worthwhile > 0 [
      The optimum saves over #c.worthwhile_saving on #c.worthwhile of the #c.boards boards. On those, `tmpc` gets
      #ours.share of it at the median, and #ours.least_share at worst.
    ]
    It saves less than the best fixed setting on #if c.behind_fixed == 0 [no board] else [#c.behind_fixed of the #c.boards],
    and keeps both phases' budgets on #ours.kept of #c.boards. Its worst slowdowns are #ours.prefill.last() in prefill and
    #ours.decode.last() in decode. The budget does not bound the queue. A request that
    arrives during a slower reply also waits longer, so the mean time to the first token grows by
    #ours.first_token.first() at the median board, and by #ours.first_token.last() at worst.
    #if manifest.quick [A median of so few boards is rough; the full run draws more, and serves longer.]
  ]
})

#tabled(
  "chat",
  [*Simulated.* Against all clocks at the top: the saving in the whole device's energy while it serves, the
    slowdown of each phase, and the growth in the mean time to the first token, with the queue.
    A board is in budget if neither phase misses it by over #facts.setup.near_miss of a point. Of the changed
    assumptions, only the budget reaches these boards.],
  c => ruled(
    10,
    (
      [governor], [saving, \ median], [saving, \ range],
      ..for span in ([prefill], [decode], [first token]) { ([#span, \ median], [#span, \ worst]) },
      [boards in \ budget],
    ),
    align: (left + bottom, ..(right + bottom,) * 9),
    ..for (name, row) in c.governors {
      (raw(name), row.saving, row.savings, ..row.prefill, ..row.decode, ..row.first_token, [#row.kept of #c.boards])
    },
  ),
) <chat-table>

#plot("chat")[
  *Simulated.* The boards are in order of how much the optimum saves on them.
  In the two panels of slowdown, the dashed line is the budget.
] <chat-boards>
