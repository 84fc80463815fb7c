#pragma once

namespace weir::real {

/// Makes the default `std::pmr` resource ask for huge pages for large blocks. In a table that is
/// read at random, finding the page otherwise takes as long as reading from it.
void prefer_huge_pages();

}  // namespace weir::real
