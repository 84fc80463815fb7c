#include "core/storage/hollow_entries.h"

#include <fmt/core.h>

#include <map>
#include <utility>

namespace weir::storage {

void HollowEntries::follow(const Change& change) {
  if (const auto* append = std::get_if<Append>(&change)) {
    while (!holes_.empty() && holes_.back().place.entry >= append->first) holes_.pop_back();
    for (const Sideloaded& place : append->sideloaded) holes_.push_back({place});
    need_files_ = need_files_ || !append->sideloaded.empty();
  }
  const auto* withdrawn = std::get_if<std::vector<Withdrawn>>(&change);
  if (withdrawn == nullptr) return;
  std::map<std::pair<FileId, std::uint64_t>, Bytes> by_place;
  for (const Withdrawn& each : *withdrawn) by_place[{each.file, each.offset}] = each.bytes;
  for (Hole& hole : holes_) {
    const auto found = by_place.find({hole.place.file, hole.place.offset});
    if (!hole.bytes && found != by_place.end()) hole.bytes = found->second;
  }
}

void HollowEntries::read(Volume& volume, GroupId group, const Callback& done) {
  const Callback one_read = after_calls(holes_.size() + 1, done);
  for (Hole& hole : holes_) {
    volume.tracer().probe(hole.bytes ? Probe::withdrawn_bytes_recovered
                                     : Probe::sideloaded_bytes_recovered);
    if (hole.bytes) {
      one_read();
      continue;
    }
    volume.read(file_name(group, hole.place.file), hole.place.offset, hole.place.size,
                [&volume, &hole, one_read](const Result<Bytes>& bytes) {
                  if (!bytes && bytes.error().code != ErrorCode::corrupt &&
                      bytes.error().code != ErrorCode::not_found) {
                    return volume.fail(bytes.error());
                  }
                  hole.bytes = bytes.value_or(Bytes());
                  one_read();
                });
  }
  one_read();
}

Result<void> HollowEntries::fill(Checkpoint& replica) {
  const LogIndex first = replica.snapshot.position.index + 1;
  for (auto hole = holes_.begin(); hole != holes_.end();) {
    const LogIndex entry = hole->place.entry;
    if (entry < first || entry - first >= replica.entries.size())
      return fail(damaged(checkpoint_name(replica.group), "the log does not follow it"));
    Bytes& payload = replica.entries[entry - first].payload;
    std::string_view rest = payload.view();
    std::string whole;
    whole.reserve(rest.size() + hole->bytes->size());
    for (; hole != holes_.end() && hole->place.entry == entry; ++hole) {
      const Sideloaded& place = hole->place;
      const Bytes bytes = *std::exchange(hole->bytes, Bytes());
      if (bytes.size() != place.size || crc32c(bytes.view()) != place.crc ||
          place.at - whole.size() > rest.size()) {
        replica.entries.resize(entry - first);
        return fail(
            damaged(file_name(replica.group, place.file),
                    fmt::format("the batch at byte {}, which the log needs, fails its checksum",
                                place.offset)));
      }
      const std::size_t before = place.at - whole.size();
      whole.append(rest.substr(0, before)).append(bytes.view());
      rest.remove_prefix(before);
    }
    payload = Bytes(std::move(whole.append(rest)));
  }
  return {};
}

}  // namespace weir::storage
