from visaged.parallel import disable_thread_pools

disable_thread_pools()  # as the command line does
