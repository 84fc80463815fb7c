#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::fuzz {

std::vector<std::string> kafka_seeds();
/// Whatever one client sends, the node goes on and serves another.
void try_kafka(std::string_view input);

std::vector<std::string> record_seeds();
/// Records that are taken make a valid command, and read back the same. A batch is first given its
/// size and its checksum, or few would get any further.
void try_records(std::string_view input);

std::vector<std::string> scram_seeds();
/// The input is a client's first message, a newline, and its last. What is malformed is denied, and
/// no message without the password yields the user's key.
void try_scram(std::string_view input);

}  // namespace weir::fuzz
