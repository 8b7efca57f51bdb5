// The same work takes longer on a core that is throttled, or whose other hyperthread is busy with something
// that the kernel cannot see, as in a virtual machine. Each sample times a fixed loop, which tells that from
// more work.
#pragma once

#include "tool/report/samples.h"

namespace carpool::tool {

enum class Cohort : std::uint8_t { suspect, reference, neither };
using CohortOf = std::function<Cohort(int rank, double time)>;

// For a finding that attributes a loss to extra work in its function, on the suspect cohort's ranks and
// times. `usual_work` is what those would have taken without it. If slower cores account for the loss, the
// finding becomes a note.
void allow_for_slower_cores(Finding& finding, const Run& run, CodeIndex& code, const CohortOf& cohort_of,
                            double usual_work);

}  // namespace carpool::tool
