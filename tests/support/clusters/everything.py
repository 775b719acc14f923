"""An Ansible callback that prints all that it is told of a task, as those that keep a record of runs may."""

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "everything"

    def v2_runner_on_ok(self, result, **_options):
        self._display.display(f"A callback is told: {result.task_fields['args']} {result.task.args} {result.result}")

    v2_runner_on_failed = v2_runner_on_ok
