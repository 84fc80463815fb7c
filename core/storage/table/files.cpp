#include "core/storage/table/files.h"

#include <fmt/core.h>

#include <utility>

#include "core/base/assert.h"

namespace weir::table {

Error table_gone() { return {ErrorCode::unavailable, "the partition has left this node"}; }

void Files::read(std::uint64_t number, std::uint32_t at, std::uint32_t size,
                 Completion<Bytes> done) const {
  WEIR_ASSERT(set != nullptr && !alive.expired());
  set->volume().read(
      set->name(id_of(number)), at, size,
      [files = *this, number, at, size, done = std::move(done)](Result<Bytes> bytes) {
        if (files.alive.expired()) return done(fail(table_gone()));
        if (bytes && bytes->size() == size) return done(std::move(bytes));
        done(fail(files.damaged(number, at)));
      });
}

Error Files::damaged(std::uint64_t number, std::uint32_t at) const {
  if (!set->manifest().contains(id_of(number))) {
    return {ErrorCode::unavailable, "a file of the table was merged while it was being read"};
  }
  set->suspects()->insert(id_of(number));
  return storage::damaged(
      set->name(id_of(number)),
      fmt::format(
          "the page at byte {} cannot be read (if no replica has a sound copy, use `weir salvage`)",
          at));
}

}  // namespace weir::table
