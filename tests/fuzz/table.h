#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::fuzz {

std::vector<std::string> table_seeds();
/// Whatever a table's file and its layout hold, look-ups, a listing and a merge end, with rows in
/// order or with an error that calls the file damaged.
void try_table(std::string_view input);

}  // namespace weir::fuzz
