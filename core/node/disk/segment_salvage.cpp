#include "core/node/disk/segment_salvage.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/machines/queue/queue.h"
#include "core/machines/session_store/session_store.h"
#include "core/machines/stream/stream.h"

namespace weir::node {
namespace {

using partition::MachineKind;
using stream::MessageLog;

/// Lets `edit` read and change the list of segments in a machine's state, if it has one.
void edit_log(partition::SavedPartition& saved,
              const std::function<void(MessageLog::State&)>& edit) {
  const auto edit_in = [&](auto machine, auto log_of) {
    if (!machine) return;
    edit(log_of(*machine));
    saved.machine = encode(*machine);
  };
  const auto of_store = [](auto& machine) -> auto& { return machine.store.log; };
  if (saved.kind == MachineKind::stream) {
    edit_in(decode<stream::Stream::Saved>(saved.machine), of_store);
  } else if (saved.kind == MachineKind::queue) {
    edit_in(decode<queue::Queue::Saved>(saved.machine), of_store);
  } else if (saved.kind == MachineKind::session_store) {
    edit_in(decode<session_store::SessionStore::Saved>(saved.machine),
            [](auto& machine) -> auto& { return machine.spool; });
  }
}

}  // namespace

SegmentSalvage::SegmentSalvage(Mending& mending, Callback done)
    : mending_(mending),
      done_(std::move(done)),
      saved_(partition::decode_partition(mending.replica.snapshot.state)) {
  if (saved_) edit_log(*saved_, [this](const MessageLog::State& log) { log_ = log; });
  go_on();
}

void SegmentSalvage::go_on() {
  mending_.tasks.post(lifetime_.guard([this] { read_next(); }));
}

void SegmentSalvage::read_next() {
  if (next_ == log_.segments.size()) return done_();
  const MessageLog::Segment& segment = log_.segments[next_++];
  const auto read = [this](storage::FileId file, const std::function<void(const Bytes&)>& got) {
    const auto found = mending_.sizes.find(name_of(file));
    if (found == mending_.sizes.end()) return got({});
    mending_.volume.read_files({{found->first, found->second}},
                               [got](const std::vector<Bytes>& all) { got(all.front()); });
  };
  read(stream::segment_file(segment.first), [this, &segment, read](const Bytes& data) {
    read(stream::index_file(segment.first),
         [this, &segment, data](const Bytes& index) { examine(segment, data, index); });
  });
}

Bytes SegmentSalvage::counted(storage::FileId file, const Bytes& contents) const {
  const storage::Checkpoint& replica = mending_.replica;
  const std::uint64_t size = replica.snapshot.files.at(file).size;
  const auto last = replica.last_blocks.find(file);
  const std::string_view block =
      last != replica.last_blocks.end() && last->second.size() == size % storage::kBlockBytes
          ? last->second.view()
          : std::string_view();
  std::string bytes(contents.view().substr(0, size));
  bytes.resize(size);
  bytes.replace(size - block.size(), block.size(), block);
  return Bytes(std::move(bytes));
}

bool SegmentSalvage::is_sound(storage::FileId file, std::string_view contents) const {
  const storage::FilePrefix expected = mending_.replica.snapshot.files.at(file);
  return storage::FilePrefix().extended(contents.substr(0, expected.size)) == expected;
}

void SegmentSalvage::count(storage::FileId file, std::string_view contents) {
  storage::Checkpoint& replica = mending_.replica;
  replica.snapshot.files[file] = storage::FilePrefix().extended(contents);
  if (const std::size_t size = contents.size() % storage::kBlockBytes;
      replica.last_blocks.erase(file) > 0 && size > 0) {
    replica.last_blocks[file] = Bytes::copy_of(contents.substr(contents.size() - size));
  }
}

void SegmentSalvage::examine(const MessageLog::Segment& segment, const Bytes& data,
                             const Bytes& index) {
  const storage::FileId data_file = stream::segment_file(segment.first);
  const storage::FileId index_file = stream::index_file(segment.first);
  const bool data_sound = is_sound(data_file, data.view());
  if (data_sound && is_sound(index_file, index.view())) return go_on();

  const Bytes own = counted(data_file, data);
  stream::MendedSegment mended = stream::mend_segment(log_, segment, own);
  std::string losses;
  if (is_sound(data_file, mended.segment) && is_sound(index_file, mended.index)) {
    mending_.note(name_of(data_sound ? index_file : data_file),
                  fmt::format("it is made again, and {} has lost no message", mending_.name));
  } else if (!mending_.may_give_up) {
    mending_.leave(name_of(data_file));
    return go_on();
  } else if (mending_.moving) {
    mending_.note(name_of(data_file),
                  fmt::format("it is left as it is, since {} is being handed off; start the node, "
                              "let the handoff end or abort it, and salvage again",
                              mending_.name));
    return go_on();
  } else {
    losses = give_up(segment, mended);
  }
  // The log may need what lies beyond.
  mended.segment.append(data.view().substr(std::min(data.size(), own.size())));
  const auto replace_both = [this, data_file, index_file, data = Bytes(std::move(mended.segment)),
                             index = Bytes(std::move(mended.index))] {
    mending_.store(name_of(data_file), data, lifetime_, [this, index_file, index] {
      mending_.store(name_of(index_file), index, lifetime_, [this] { go_on(); });
    });
  };
  if (losses.empty()) return replace_both();
  // The list is stored first, since a salvage that is interrupted prints nothing.
  mending_.store(name_of(data_file) + ".lost", Bytes(std::move(losses)), lifetime_, replace_both);
}

std::string SegmentSalvage::give_up(const MessageLog::Segment& segment,
                                    const stream::MendedSegment& mended) {
  const std::string file = name_of(stream::segment_file(segment.first));
  std::string losses;
  for (const auto& [first, end] : mended.lost) {
    losses += mending_.note(
        file, end - first == 1
                  ? fmt::format("in {}, the message at offset {} is lost", mending_.name, first)
                  : fmt::format("in {}, the {} messages at offsets {} to {} are lost",
                                mending_.name, end - first, first, end.value - 1));
  }
  if (losses.empty() && !is_sound(stream::segment_file(segment.first), mended.segment)) {
    losses = mending_.note(
        file, fmt::format("in {}, some of the messages at offsets {} to {} differ from those that "
                          "were stored; nothing shows which, so all are kept",
                          mending_.name, segment.first, segment.end.value - 1));
  } else if (losses.empty()) {
    losses = mending_.note(name_of(stream::index_file(segment.first)), "it is made again");
  }
  mending_.dropped_messages = true;
  count(stream::segment_file(segment.first), mended.segment);
  count(stream::index_file(segment.first), mended.index);
  if (&segment == &log_.segments.back() && mended.indexed != log_.indexed) {
    edit_log(*saved_, [&mended](MessageLog::State& log) { log.indexed = mended.indexed; });
    mending_.replica.snapshot.state = encode(*saved_);
  }
  return losses;
}

}  // namespace weir::node
