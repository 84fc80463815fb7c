#include "core/machines/stream/kept_results.h"

#include <utility>

#include "core/base/assert.h"
#include "core/partition/sections.h"

namespace weir::stream {
namespace {

std::string result_key(std::string_view key) {
  return partition::key_in(partition::Section::results, key);
}

/// Calls `visit(row's key, encoded message)` for each result that asks to be kept.
void for_each_to_keep(const Bytes& run, const auto& visit) {
  Decoder decoder(run);
  for (std::size_t at = 0, end = 0; at < run.size(); at = end) {
    end = wire::end_of_message(run.view(), at);
    MessageView message;
    decoder(message);
    if (message.key && message.key->size() <= 2 * wire::kMaxNameBytes &&
        message.header(wire::kKeepHeader)) {
      visit(result_key(*message.key), run.view().substr(at, end - at));
    }
  }
}

}  // namespace

void KeptResults::fetch(const Bytes& run) {
  for_each_to_keep(run,
                   [this](const std::string& key, std::string_view) { table_.reader().find(key); });
}

void KeptResults::keep(const Bytes& run) {
  if (!table_.started()) return;
  for_each_to_keep(run, [this](const std::string& key, std::string_view message) {
    const table::Lookup earlier = table_.reader().find(key);
    WEIR_ASSERT(earlier.known);
    if (!earlier.value) table_.put(key, message);
  });
}

void KeptResults::find(const std::string& key, const Completion<Bytes>& done) {
  table_.read(
      [key = result_key(key), done](table::Reader& reader) {
        const table::Lookup row = reader.find(key);
        if (!reader.waits()) done(encode(row.value));
      },
      [done](const Error& why) { done(fail(why)); });
}

}  // namespace weir::stream
