import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs the connector of each properties file, and writes its events to its bootstrap.servers. */
void main(String[] files) throws IOException {
    for (var file : files) {
        var settings = new Properties();
        settings.put("offset.storage.file.filename", file + ".offsets");
        settings.put("offset.flush.interval.ms", "0");
        settings.load(Files.newBufferedReader(Path.of(file)));
        Thread.ofPlatform().start(engine(settings));
    }
}

Runnable engine(Properties settings) {
    var brokers = Map.of("bootstrap.servers", settings.get("bootstrap.servers"));
    var producer = new KafkaProducer<>(brokers, new StringSerializer(), new StringSerializer());
    return DebeziumEngine.create(Json.class, Json.class, Json.class)
        .using(settings)
        .using((succeeded, message, error) -> {
            System.err.println(message);
            System.exit(succeeded ? 0 : 1);
        })
        .notifying((events, committer) -> {
            var receipts = new ArrayList<Future<RecordMetadata>>();
            for (var event : events) {
                var record = new ProducerRecord<>(event.destination(), event.key(), event.value());
                for (var header : event.<String>headers())
                    record.headers().add(header.getKey(), header.getValue().getBytes());
                receipts.add(producer.send(record));
            }
            try {
                for (var receipt : receipts) receipt.get();
            } catch (ExecutionException error) {
                throw new IllegalStateException(error.getCause());
            }
            for (var event : events) committer.markProcessed(event);
            committer.markBatchFinished();
        })
        .build();
}
