"""Apache's Kafka image through testcontainers, with the same verbs as the local broker."""

from deploy.broker import free_port, single_node

IMAGE = "apache/kafka:4.4.0"


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException, OSError:
        return False


class ContainerKafka:
    def __init__(self, settings):
        from testcontainers.core.container import DockerContainer

        port = free_port()
        self.address = f"127.0.0.1:{port}"
        listeners = {
            "listeners": f"PLAINTEXT://:{port},CONTROLLER://:9093",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
        }
        self._container = DockerContainer(IMAGE).with_bind_ports(port, port)
        for key, value in (single_node("127.0.0.1:9093") | listeners | settings).items():
            self._container.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))

    def __enter__(self):
        from confluent_kafka.admin import AdminClient

        self._container.start()
        AdminClient({"bootstrap.servers": self.address, "log_level": 0}).list_topics(timeout=120)
        return self

    def __exit__(self, *_):
        self._container.stop()

    def stop(self):
        self._container.get_wrapped_container().stop()

    def start(self):
        self._container.get_wrapped_container().start()
