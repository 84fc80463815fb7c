#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weir {

// Rare paths. A sweep counts each, so that it shows which of them it never reached.
#define WEIR_PROBES(X)                   \
  X(log_torn_tail_dropped)               \
  X(log_file_recycled)                   \
  X(log_suffix_replaced)                 \
  X(checkpoint_carries_entries)          \
  X(segment_cut_at_recovery)             \
  X(segment_rolled)                      \
  X(message_held_for_vote)               \
  X(append_below_snapshot)               \
  X(stale_append_answered)               \
  X(late_rejection_dropped)              \
  X(stray_vote_result_dropped)           \
  X(vote_tie_broken)                     \
  X(second_snapshot_dropped)             \
  X(lull_ended_by_reconnection)          \
  X(lull_ended_by_candidate)             \
  X(follower_installed_image)            \
  X(image_extends_local_files)           \
  X(image_fetch_abandoned)               \
  X(proposal_outcome_unknown)            \
  X(write_fenced_when_applied)           \
  X(receipt_replayed)                    \
  X(receipt_replayed_after_handoff)      \
  X(receipt_conflict)                    \
  X(receipt_table_full)                  \
  X(run_partly_repeated)                 \
  X(repeat_found_in_earlier_home)        \
  X(old_layout_refused)                  \
  X(outbox_layout_marked)                \
  X(stream_trimmed)                      \
  X(sender_recalled)                     \
  X(consumer_recalled)                   \
  X(table_flushed)                       \
  X(table_merged)                        \
  X(table_page_read)                     \
  X(replica_stuck_on_damage)             \
  X(state_migrated_when_touched)         \
  X(query_proven_without_entry)          \
  X(retry_expired)                       \
  X(sequence_gap_refused)                \
  X(abandoned_sequence_skipped)          \
  X(stale_handoff_step_refused)          \
  X(target_image_already_frozen)         \
  X(target_filled_after_commit)          \
  X(frozen_source_thawed)                \
  X(handoff_restarted)                   \
  X(catalog_moved)                       \
  X(node_reincarnated)                   \
  X(damaged_directory_cleared)           \
  X(file_repaired)                       \
  X(write_refused_for_space)             \
  X(leadership_returned)                 \
  X(program_upgraded)                    \
  X(effect_replayed_for_another_version) \
  X(stale_bindings_refused)              \
  X(write_withdrawn)                     \
  X(unfed_write_refused)                 \
  X(segment_dropped)                     \
  X(dropped_file_kept_for_a_copy)        \
  X(lease_timed_out)                     \
  X(absent_holder_released)              \
  X(late_verdict_accepted)               \
  X(superseded_verdict_refused)          \
  X(full_queue_took_part)                \
  X(outbox_record_repeated)              \
  X(receiver_fell_behind)                \
  X(write_refused_for_outbox)            \
  X(effect_refused_for_receipts)         \
  X(stragglers_kept)                     \
  X(queue_keys_recalled)                 \
  X(timer_moved)                         \
  X(timer_recurred)                      \
  X(stale_feed_dropped)                  \
  X(interests_resent)                    \
  X(slow_subscriber_ended)               \
  X(claim_awaits_its_holder)             \
  X(superseded_position_refused)         \
  X(silent_holder_released)              \
  X(effect_replayed)                     \
  X(effect_below_position_dropped)       \
  X(interrupted_roll_undone)             \
  X(stray_file_removed)                  \
  X(stalled_disk_fled)                   \
  X(donor_fell_silent)                   \
  X(image_overtaken)                     \
  X(copy_failed_its_checksum)            \
  X(damaged_file_found)                  \
  X(last_block_restored)                 \
  X(entry_sideloaded)                    \
  X(forecast_missed)                     \
  X(forecast_entry_replaced)             \
  X(sideloaded_bytes_recovered)          \
  X(withdrawn_bytes_recovered)           \
  X(sideloaded_bytes_damaged)            \
  X(index_made_again)                    \
  X(changed_memory_found)                \
  X(replica_lost)                        \
  X(lost_replica_spilled)                \
  X(rollback_noticed)                    \
  X(forgetful_peer_ignored)              \
  X(answer_held_for_digest)              \
  X(replica_outvoted)                    \
  X(outvoted_leader_resigned)            \
  X(full_follower_left_behind)           \
  X(unfit_leader_resigned)               \
  X(other_address_dialled)               \
  X(bindings_changed_in_flight)          \
  X(false_founding_undone)               \
  X(write_refused_for_backlog)           \
  X(query_fenced)                        \
  X(query_lost_its_leader)               \
  X(message_parked)                      \
  X(leased_message_dropped)              \
  X(reset_ended_a_claim)                 \
  X(stop_passed_leadership)              \
  X(stop_avoided_leaving_node)           \
  X(stop_timed_out)                      \
  X(request_refused_for_budget)          \
  X(connection_shed)                     \
  X(cap_delayed_work)                    \
  X(map_request_answered_early)          \
  X(subscription_refused)                \
  X(live_batch_refused_for_link)         \
  X(frame_dropped_for_backlog)           \
  X(held_message_dropped)                \
  X(lease_owner_refused)                 \
  X(backup_refused_for_others)           \
  X(read_refused_for_disk)               \
  X(listing_refused)                     \
  X(tracker_refused)                     \
  X(mqtt_session_recalled)               \
  X(mqtt_stored_session_matched)         \
  X(mqtt_message_postponed)              \
  X(mqtt_body_shared)                    \
  X(mqtt_retained_paged)                 \
  X(mqtt_shared_message_returned)        \
  X(mqtt_publish_awaited_will)           \
  X(mqtt_message_expired)                \
  X(mqtt_session_resumed)                \
  X(mqtt_session_taken_over)             \
  X(mqtt_ousted_step_refused)            \
  X(mqtt_held_packet_repeated)           \
  X(mqtt_release_repeated)               \
  X(mqtt_will_published)                 \
  X(mqtt_front_end_returned)             \
  X(mqtt_front_end_lost)                 \
  X(kafka_batch_repeated)                \
  X(kafka_batch_out_of_order)            \
  X(kafka_member_expired)                \
  X(kafka_commit_fenced)                 \
  X(kafka_member_replaced)               \
  X(kafka_instance_fenced)               \
  X(kafka_topic_made_on_use)             \
  X(kafka_group_recalled)                \
  X(kafka_client_redirected)             \
  X(http_reply_unconfirmed)              \
  X(http_delivery_given_back)

enum class Probe : std::uint8_t {
#define WEIR_PROBE_ENUMERATOR(name) name,
  WEIR_PROBES(WEIR_PROBE_ENUMERATOR)
#undef WEIR_PROBE_ENUMERATOR
};

/// Indexed by `Probe`.
inline constexpr std::array kProbeNames{
#define WEIR_PROBE_NAME(name) std::string_view(#name),
    WEIR_PROBES(WEIR_PROBE_NAME)
#undef WEIR_PROBE_NAME
};

}  // namespace weir
