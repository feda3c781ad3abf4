#import "common.typ": *

= The other sources

Three informal sources describe inference on phones: a field guide to Qualcomm's GENIE and QNN
(claims G), a blog post on a "Gemini Edge" engine, whose figures are unconfirmed (P), and course
notes on edge chips (C). The guide's claims are judged on `genie-npu` and `genie-cpu`, which are built
from the speeds that it states #verdict("G4", "G5"). Its 1.5B model is slower than its 3B one, which no
single plant explains, so the smaller has a plant of its own. The other two sources name no device,
and are judged on models of a Snapdragon 8 Gen 3, within the ranges of power and bandwidth that the
notes give. Each source leaves much open, so we make #facts.setup.draws draws of the rest (@ranges).
The text gives their medians, and @claims their ranges; a median near the published figure confirms nothing if most draws miss. A wide range means that the source says too little for its claim to be tested.

#plot("ranges")[
  *Simulated.* Each published figure that depends on what its source leaves open.
] <ranges>

#using("scenarios", s => [
  *Throttling and pauses.* We draw when the NPU passes its throttle point. By token 1,500, speed has
  fallen by #against("G1", "fall") #verdict("G1"). The growing KV cache alone, with no throttle, costs
  #s.context_fall. From then on, pauses change the speed while running by #against("G2", "gain"), and by
  the wall clock by #s.wall_change #verdict("G2"). From a hot start, the PID governor takes
  #against("P2", "pid") to reach a sustainable clock, and stepwise throttling
  #against("P2", "step_wise"). Both follow from the period of their readings #verdict("P2").

  *The host.* A fully loaded CPU adds #against("G3", "latency") to a token's time, by delaying each
  dispatch #verdict("G3"). One kind of operator falling back to the CPU in every layer costs
  #against("G7", "lost") of the speed #verdict("G7").

  *Batches and contexts.* A batch reads the weights once for all its sequences. A batch of four has
  #against("G6", "throughput") the throughput of one, for #against("G6", "latency") more latency
  #verdict("G6"). Starting a batch after a short wait cuts mean latency by #check("P5", "cut").range,
  depending on the load, against waiting for it to fill #verdict("P5"). Several contexts fill one
  another's stalls: efficiency rises by #ours("P3", "rise") to its peak, and falls by
  #ours("P3", "fall") after it. The simulator has no contention for caches, which could
  cause a fall #verdict("P3").

  *Power modes and the knee.* With a Linux governor standing in for QNN's closed rule, the spread of
  the balanced mode's token times over the performance mode's is #ours("G8", "unevenness"), and the
  latter draws #ours("G8", "power") more power #verdict("G8"). On the Snapdragon models, energy times
  delay is least at #s.knees. Within the notes' ranges, the GPU's knee is at #against("C2", "knee")
  #verdict("C2"). On the NPU, `tmpc` saves #s.saving of the device's power within the
  #facts.setup.budget budget. The post states no budget and no governor. With wider budgets the oracle saves
  #against("P6", "saving") #verdict("P6"). @scenarios shows each scenario on one plant.
])

#plot("conditions")[
  *Simulated.* The NPU is `genie-npu` in (a) to (e), and the Snapdragon model after that.
  (a) Llama-2-7B, by the wall clock. (d) One kind of operator moves to the CPU; curves may coincide. (e) The
  deviation of a token's time over its mean. (f) Two thermal governors, from just over the limit.
  (g) More contexts of one model, from left to right. (h) Batches that wait to fill, or start after a
  short wait. (i) The knee is the least energy times delay; levels far above it are left out.
] <scenarios>
