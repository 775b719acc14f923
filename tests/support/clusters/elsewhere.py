"""An Ansible connection to a host that is this machine, but works in another folder as one reached by SSH would."""

from ansible.plugins.connection import local

DOCUMENTATION = """
name: elsewhere
short_description: Runs tasks in the folder that the host's name gives
options:
  become_success_timeout: {type: int, default: 10}
  become_strip_preamble: {type: bool, default: true}
extends_documentation_fragment: [connection_pipelining]
"""


class Connection(local.Connection):
    transport = "elsewhere"

    def exec_command(self, *arguments, **options):
        self.cwd = self._play_context.remote_addr
        return super().exec_command(*arguments, **options)
