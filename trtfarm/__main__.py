from trtfarm.cli import main

main()
