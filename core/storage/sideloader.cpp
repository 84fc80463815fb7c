#include "core/storage/sideloader.h"

// Why sideloaded bytes are as safe as the log's own:
//
// - They are synced before the batch that names them is written. So if an intact batch names bytes
//   that fail their checksum, those were damaged, and not torn.
// - They fill whole blocks, which no later append writes again. The rest stays in the entries.
// - A forecast is wrong if an entry is a repeat, is refused or is replaced. Other bytes must then
// go
//   where these lie. So these are logged first, and the file is held until that is durable.
// - Recovery puts them into a checkpoint before it cuts a file back.

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

constexpr std::uint64_t kAbstainedForEachWithdrawn = 8;

std::uint64_t start_of_block(std::uint64_t offset) { return offset - offset % kBlockBytes; }

bool is_slice_of(const Bytes& part, const Bytes& whole) {
  return std::less_equal()(whole.data(), part.data()) &&
         std::less_equal()(part.data() + part.size(), whole.data() + whole.size());
}

/// Takes the sideloaded bytes out of the entries.
void hollow(Append& change) {
  for (auto place = change.sideloaded.begin(); place != change.sideloaded.end();) {
    const LogIndex entry = place->entry;
    Bytes& payload = change.entries[entry - change.first].payload;
    std::string rest;
    std::size_t from = 0;
    for (; place != change.sideloaded.end() && place->entry == entry; ++place) {
      WEIR_ASSERT(from <= place->at);
      rest.append(payload.view().substr(from, place->at - from));
      from = place->at + place->size;
    }
    payload = Bytes(std::move(rest.append(payload.view().substr(from))));
  }
}

}  // namespace

bool Sideloader::takes(const Append& change) {
  std::uint64_t bytes = 0;
  for (const Entry& entry : change.entries) bytes += entry.payload.size();
  const bool abstains = abstain_bytes_ > 0 || withdrawing_;
  abstain_bytes_ -= std::min(abstain_bytes_, bytes);
  return bytes > files_.volume().caps().logged_bytes && !abstains && files_.at_rest();
}

void Sideloader::sideload(Append& change, std::vector<Piece> pieces) {
  WEIR_ASSERT(!withdrawing_ && change.sideloaded.empty());
  const std::size_t known = expected_.size();
  std::ranges::move(pieces, std::back_inserter(expected_));
  write_ahead();
  for (const Piece& piece : expected_ | std::views::drop(known)) {
    if (piece.entry >= change.first)
      cut_out(piece, change.entries[piece.entry - change.first].payload, change);
  }
  hollow(change);
}

void Sideloader::write_ahead() {
  FileSet::Lengths ends;
  for (const Piece& piece : expected_ | std::views::reverse)
    ends.try_emplace(piece.file, start_of_block(piece.end()));
  for (const Piece& piece : expected_) {
    const auto written = written_.find(piece.file);
    const std::uint64_t from =
        written == written_.end() ? piece.offset : std::max(piece.offset, written->second);
    const std::uint64_t to = std::min(piece.end(), ends.at(piece.file));
    if (from >= to) continue;
    files_.volume().write(files_.name(piece.file), from,
                          piece.bytes.slice(from - piece.offset, to - from));
    written_[piece.file] = to;
  }
}

void Sideloader::cut_out(const Piece& piece, const Bytes& payload, Append& change) {
  const auto written = written_.find(piece.file);
  if (written == written_.end() || written->second <= piece.offset ||
      !is_slice_of(piece.bytes, payload)) {
    return;
  }
  WEIR_ASSERT(written->second % kBlockBytes == 0);
  const Bytes bytes = piece.bytes.slice(0, written->second - piece.offset);
  change.sideloaded.push_back({piece.entry,
                               static_cast<std::uint64_t>(bytes.data() - payload.data()),
                               piece.file, piece.offset, bytes.size(), crc32c(bytes.view())});
  exposed_.push_back({piece.file, piece.offset, bytes});
  const std::string name = files_.name(piece.file);
  wal_.sync_first(name, bytes.size(), std::exchange(named_, piece.file) != piece.file);
  const trace::Tracer& tracer = files_.volume().tracer();
  tracer.probe(Probe::entry_sideloaded);
  if (tracer.detailed()) tracer.emit(trace::Sideloaded{name, generation_.value});
}

std::optional<std::size_t> Sideloader::confirmed(LogIndex applied) const {
  auto next = expected_.begin();
  for (const auto& [file, tail] : files_.tails()) {
    if (file.kind != FileKind::segment) continue;
    for (std::string_view rest = tail; !rest.empty() && next != expected_.end(); ++next) {
      if (next->entry > applied || next->file != file ||
          next->offset != files_.size(file) - rest.size() ||
          !rest.starts_with(next->bytes.view())) {
        return std::nullopt;
      }
      rest.remove_prefix(next->bytes.size());
    }
  }
  if (next != expected_.end() && (next->entry <= applied || files_.gone(next->file)))
    return std::nullopt;
  return next - expected_.begin();
}

void Sideloader::flush(LogIndex applied) {
  if (idle()) return files_.flush();
  const std::optional<std::size_t> count = confirmed(applied);
  if (!count) {
    files_.volume().tracer().probe(Probe::forecast_missed, !exposed_.empty());
    withdraw();
    return files_.flush();
  }
  files_.flush(written_);
  expected_.erase(expected_.begin(), expected_.begin() + static_cast<std::ptrdiff_t>(*count));
  if (idle()) {
    written_.clear();
    return exposed_.clear();
  }
  const Piece& next = expected_.front();
  written_.erase(written_.begin(), written_.lower_bound(next.file));
  const auto is_safe = [&next](const Withdrawn& each) {
    return each.file < next.file || (each.file == next.file && each.offset + each.bytes.size() <=
                                                                   start_of_block(next.offset));
  };
  exposed_.erase(exposed_.begin(), std::ranges::find_if_not(exposed_, is_safe));
}

void Sideloader::withdraw() {
  expected_.clear();
  WEIR_ASSERT(!written_.empty() || exposed_.empty());
  if (written_.empty()) return;
  Volume& volume = files_.volume();
  std::vector<std::string> names;
  for (const auto& [file, length] : std::exchange(written_, {})) {
    volume.hold(names.emplace_back(files_.name(file)));
    files_.cut_back(file);
  }
  for (const Withdrawn& each : exposed_)
    abstain_bytes_ += kAbstainedForEachWithdrawn * each.bytes.size();
  withdrawing_ = true;
  named_.reset();
  log_(std::vector<Withdrawn>(exposed_.begin(), exposed_.end()));
  exposed_.clear();
  // The files are released even if the replica has gone by then.
  wal_.when_synced([&volume, names = std::move(names)] {
    for (const std::string& name : names) volume.release(name);
  });
  wal_.when_synced(lifetime_.guard([this] { withdrawing_ = false; }));
}

}  // namespace weir::storage
