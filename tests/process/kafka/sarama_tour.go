// Sarama's tour, which fixture.h describes. Usage: sarama-tour RELEASE BROKERS NAME
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func printSorted(label string, words []string) {
	slices.Sort(words)
	fmt.Println(label, strings.Join(words, " "))
}

// A member passes on the value of each record, once it has marked it as consumed.
type member chan string

func (member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (member) Cleanup(sarama.ConsumerGroupSession) error { return nil }
func (values member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for record := range claim.Messages() {
		session.MarkMessage(record, "")
		values <- string(record.Value)
	}
	return nil
}

func main() {
	brokers, name := strings.Split(os.Args[2], ","), os.Args[3]
	config := sarama.NewConfig()
	config.Version = must(sarama.ParseKafkaVersion(os.Args[1]))
	config.Producer.Return.Successes = true // A SyncProducer demands it.
	config.Consumer.Offsets.Initial = sarama.OffsetOldest

	admin := must(sarama.NewClusterAdmin(brokers, config))
	check(admin.CreateTopic(name, &sarama.TopicDetail{NumPartitions: 2, ReplicationFactor: 3}, false))
	producer := must(sarama.NewSyncProducer(brokers, config))
	produce := func(first, end int) {
		for number := first; number < end; number++ {
			text := sarama.StringEncoder(strconv.Itoa(number))
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: name, Key: text, Value: text})
			check(err)
		}
	}
	produce(0, 4)
	printSorted("topics", slices.Collect(maps.Keys(must(admin.ListTopics()))))
	partitions := must(admin.DescribeTopics([]string{name}))[0].Partitions
	fmt.Println("partitions", len(partitions), "replicas", len(partitions[0].Replicas))

	group := must(sarama.NewConsumerGroup(brokers, name, config))
	values, left := make(member), make(chan struct{})
	running, leave := context.WithCancel(context.Background())
	go func() {
		for running.Err() == nil {
			check(group.Consume(running, []string{name}, values))
		}
		close(left)
	}()
	printSorted("consumed", []string{<-values, <-values, <-values, <-values})
	printSorted("groups", slices.Collect(maps.Keys(must(admin.ListConsumerGroups()))))
	described := must(admin.DescribeConsumerGroups([]string{name}))[0]
	fmt.Println(described.State, "members", len(described.Members))
	leave()
	<-left
	check(group.Close())

	produce(4, 7)
	client := must(sarama.NewClient(brokers, config))
	positions := must(admin.ListConsumerGroupOffsets(name, map[string][]int32{name: {0, 1}}))
	var lag int64
	for partition, position := range positions.Blocks[name] {
		lag += must(client.GetOffset(name, partition, sarama.OffsetNewest)) - max(position.Offset, 0)
	}
	fmt.Println("lag", lag)
}
