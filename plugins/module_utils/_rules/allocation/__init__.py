"""Private. Allocation: the request, which server it gets, and the one write that hands the server out."""
